# A one-node cluster with temporary data, as a fixture for other containers' tests.
# See docs/install.md.
FROM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make build

# Not scratch: jobs need programs to run, and accounts to run as.
FROM debian:stable-slim
COPY --from=build /src/bin/bigc /usr/local/bin/bigc
EXPOSE 2181 7470 8020 9866 9870
HEALTHCHECK --interval=2s CMD ["bigc", "status"]
CMD ["sh", "-c", "exec bigc dev --advertise \"${BIGC_ADVERTISE:-$(hostname -I | cut -d ' ' -f 1)}\""]
