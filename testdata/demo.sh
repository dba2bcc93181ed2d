#!/usr/bin/env bash
# Three nodes store a file, count its words, and lose the RM's node in mid-job.
# It needs bigc and go on the PATH, and no root.
set -euo pipefail
export LC_ALL=C
export BIGC_PORT_OFFSET=${BIGC_PORT_OFFSET:-11000} # clear of any node that runs here already
unset BIGC_TOKEN

work=$(mktemp -d)
declare -A node # address -> process id
cleanup() {
	kill "${node[@]}" ${job:+"$job"} 2>/dev/null || true
	wait
	rm -rf "$work"
}
trap cleanup EXIT
step() { printf '\n== %s\n' "$*"; }

serve() {
	local address=$1 rack=$2
	shift 2
	bigc serve --dir "$work/$address" --bind "$address" --rack "$rack" --cpus 1 --lost-after 3s "$@" 2>"$work/$address.log" &
	node[$address]=$!
}

step "Start three nodes in two racks"
export BIGC_ADDR=127.0.0.11
serve 127.0.0.11 east
bigc status --wait --timeout 20s >/dev/null || { cat "$work"/*.log; exit 1; }
token=$(bigc token create --join 2>/dev/null)
BIGC_TOKEN=$token serve 127.0.0.12 west --join 127.0.0.11
BIGC_TOKEN=$token serve 127.0.0.13 west --join 127.0.0.11
bigc status --wait --nodes 3

step "Store Go's own sources as one file"
find "$(go env GOROOT)/src/" -name '*.go' -type f -not -path '*/cmd/*' -print0 | sort -z | xargs -0 cat >"$work/go.txt"
bigc fs put --block-size 4M "$work/go.txt" /demo/go.txt
bigc fs ls /demo

step "See where the replicas lie"
bigc fs fsck --blocks /demo/go.txt

step "Count its words, with one task for each block"
rm_node=$(bigc status | awk '/voter/ && / rm$/ { print $1 }')
[[ $rm_node != "$BIGC_ADDR" ]] || BIGC_ADDR=127.0.0.12
# shellcheck disable=SC2016 # the dollars are awk's
count='tr -cs A-Za-z "\n" | awk "NF { n[\$1]++ } END { for (w in n) print n[w], w }"'
bigc run --input /demo/go.txt --output /demo/counts -- env LC_ALL=C sh -c "$count" &
job=$!
until [[ $(bigc fs ls /demo/counts 2>/dev/null) == *part-0* ]]; do
	kill -0 "$job"
	sleep 0.05
done

step "Kill $rm_node, which holds the RM, in mid-job"
disown "${node[$rm_node]}"
kill -9 "${node[$rm_node]}"
unset "node[$rm_node]"
bigc job ls
wait "$job"
job=
bigc job ls
bigc status --wait

step "Add up the parts, and compare with the same count done here"
total() { awk '{ n[$2] += $1 } END { for (w in n) print n[w], w }' | sort -k1,1nr -k2; }
bigc fs ls /demo/counts | grep -o '/demo/counts/part-.*' | xargs bigc fs cat | total >"$work/cluster"
sh -c "$count" <"$work/go.txt" | total >"$work/local"
paste <(echo cluster && head -n 8 "$work/cluster") <(echo local && head -n 8 "$work/local") | expand -t 20
cmp "$work/cluster" "$work/local"
echo "All $(wc -l <"$work/local") words have the same count."
