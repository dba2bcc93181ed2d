#!/bin/sh
# Installs, upgrades or removes bigc on this host. See docs/install.md.
#
# Only functions are defined until the last line, so a download that is cut short
# runs nothing.
set -eu

# A node that serves this script fills in its address and the hash of its key.
origin='' origin_key=''

# What a node is told at every start. A token is not among them.
SETTINGS='BIGC_DIR BIGC_DISK BIGC_SCRUB_EVERY BIGC_RACK BIGC_BIND BIGC_ADVERTISE BIGC_PORT_OFFSET BIGC_GATEWAY
	BIGC_TRUST BIGC_PROXY BIGC_LOST_AFTER BIGC_CPUS BIGC_MEM BIGC_SHARED_ACCOUNT BIGC_DEBUG'
UNIT=/etc/systemd/system/bigc.service

usage() {
	cat <<-'END'
		Usage: sh install.sh [--client | --uninstall]

		With no option, installs or upgrades bigc and runs a node on this host.
		  --client     install only the bigc command
		  --uninstall  stop the node and its tasks, and remove bigc; the data is kept

		  BIGC_URL     the directory that holds the archives and SHA256SUMS
		  BIGC_JOIN    a member of the cluster to join; without it, a cluster is founded
		  BIGC_TOKEN   from `bigc token create --join`
		  BIGC_RACK    this host's rack; the other variables of `bigc serve` work too
		  BIGC_PREFIX  keep everything under this directory, and set up no service
	END
}

say() { printf '%s\n' "$@" >&2; }

die() {
	say "bigc install: $*"
	exit 1
}

# plain refuses a value that would not stay text between single quotes.
plain() {
	case $2 in *\'* | *[[:cntrl:]]*) die "$1 holds a quote or a control character: leave it out" ;; esac
}

choose_paths() {
	prefix=${BIGC_PREFIX:-}
	[ "$(id -u)" = 0 ] || prefix=${prefix:-${HOME:?set it, or BIGC_PREFIX}/.local}
	plain BIGC_PREFIX "$prefix"
	case $prefix in '' | /*) ;; *) die "BIGC_PREFIX must be an absolute path" ;; esac
	bindir=${prefix:-/usr/local}/bin
	bin=$bindir/bigc
	settings=$prefix/etc/bigc.env
	log=$prefix/var/log/bigc.log
	pidfile=$prefix/var/run/bigc.pid
	systemd=false
	if [ -z "$prefix" ] && [ -d /run/systemd/system ]; then systemd=true; fi
}

# saved_settings prints the settings in whole lines, however an editor saved them.
saved_settings() {
	[ ! -f "$settings" ] || LC_ALL=C awk '{ sub(/^\357\273\277/, ""); sub(/\r$/, ""); print }' "$settings"
}

# check_settings refuses a line that a shell and systemd would not read alike.
check_settings() {
	value="'[^']*'|\"[^\"\$\`\\]*\"|[[:alnum:]_.,:/=@+-]*"
	line=$(saved_settings | grep -anvE "^[[:blank:]]*(#.*|[[:alpha:]_][[:alnum:]_]*=($value)[[:blank:]]*)?\$") || return 0
	die "line ${line%%:*} of $settings is not a setting: write NAME='value' alone on its line, or start a comment with #"
}

# with_settings COMMAND... replaces this shell with a command that sees the
# settings and nothing else of the caller's, so no token can reach it.
with_settings() {
	# shellcheck disable=SC2016 # for the inner shell
	exec env -i PATH="$PATH" HOME="${HOME:-/}" sh -c 'set -a && eval "$0" && exec "$@"' "$(saved_settings)" "$@"
}

# saved_dir prints the data directory of an earlier installation.
saved_dir() (
	[ ! -f "$settings" ] || with_settings printenv BIGC_DIR
)

fetch() {
	set -- --output "$work/$1" --url "$url/$1"
	# A node's certificate comes from its own cluster, so its key is checked instead.
	[ -n "${BIGC_URL:-}" ] || set -- --insecure --pinnedpubkey "$origin_key" "$@"
	curl --fail --silent --show-error --location --globoff --proto-redir =https \
		--connect-timeout 10 --speed-limit 1 --speed-time 60 "$@" ||
		die "cannot download from $url: check the address, and try again"
}

sha256() {
	if [ "$os" = darwin ]; then shasum -a 256; else sha256sum; fi
}

# download leaves a checked binary in $work, from where one rename installs it.
download() {
	url=${BIGC_URL:-${origin:+https://$origin}}
	url=${url%/}
	[ -n "$url" ] || die "set BIGC_URL to where a release is, such as file://\$PWD/dist after \`make release\`"
	name=bigc-$os-$(uname -m | sed 's/^x86_64$/amd64/; s/^aarch64$/arm64/')
	work=$(mkdir -p "$bindir" && mktemp -d "$bindir/.bigc.XXXXXX") ||
		die "cannot write to $bindir: choose another place with BIGC_PREFIX"
	trap 'rm -rf "$work"' EXIT
	trap 'exit 1' HUP INT TERM

	fetch SHA256SUMS
	want=$(awk -v file="$name.tar.gz" '$2 == file { print $1 }' "$work/SHA256SUMS")
	[ -n "$want" ] || die "$url has no $name, which this host needs: run this again with BIGC_URL set to a release that has it"
	fetch "$name.tar.gz"
	got=$(sha256 <"$work/$name.tar.gz")
	[ "${got%% *}" = "$want" ] || die "$name.tar.gz does not match its checksum, so nothing was changed: try again, or check $url"
	tar -xzOf "$work/$name.tar.gz" "$name/bigc" >"$work/bigc"
	chmod 755 "$work/bigc"
	version=$("$work/bigc" version) || die "the binary from $url does not run on this host, so nothing was changed"
}

# merge_settings writes the saved settings to $work, with those given now in their place.
merge_settings() {
	old_dir=$(saved_dir) || die "$settings names no BIGC_DIR: add it"
	export BIGC_DIR="${BIGC_DIR:-${old_dir:-$prefix/var/lib/bigc}}"
	case $BIGC_DIR in /*) ;; *) die "BIGC_DIR must be an absolute path" ;; esac
	if [ "$BIGC_DIR" != "$old_dir" ] && [ -f "$old_dir/node.json" ]; then
		die "this host's node is in $old_dir: leave out BIGC_DIR, or uninstall and then delete $settings"
	fi
	if [ -f "$settings" ]; then
		saved_settings
	else
		echo "# Read when the node starts: NAME='value' for any variable in bigc serve --help."
	fi >"$work/settings"
	for setting in $SETTINGS; do
		value=$(printenv "$setting") || continue
		plain "$setting" "$value"
		sed -i "/^[[:blank:]]*$setting=/d" "$work/settings"
		[ -z "$value" ] || printf "%s='%s'\n" "$setting" "$value" >>"$work/settings"
	done
}

# prepare has the new binary found or join a cluster, or accept the member that is
# there, and prints the node's address. It is the only process to get the token.
prepare() (
	set -a
	# shellcheck disable=SC1091 # made by merge_settings
	. "$work/settings"
	# On a host that had a node, an empty directory is a disk that is not mounted.
	[ -z "$old_dir" ] || set -- --resume
	BIGC_JOIN=${BIGC_JOIN:-$origin} BIGC_TOKEN=$token "$work/bigc" serve --prepare "$@"
)

write_unit() {
	cat >"$UNIT" <<-END
		[Unit]
		Description=bigc node
		Wants=network-online.target
		After=network-online.target
		StartLimitIntervalSec=0

		[Service]
		EnvironmentFile=$settings
		ExecStart=$bin serve --resume
		Restart=always
		RestartSec=3
		# A node that was removed from its cluster stays down.
		RestartPreventExitStatus=3
		# Tasks outlive the node's process, and it outlives a task that runs out of memory.
		KillMode=process
		OOMPolicy=continue
		TasksMax=infinity

		[Install]
		WantedBy=multi-user.target
	END
	systemctl daemon-reload
	systemctl --quiet enable bigc
}

running() {
	if $systemd; then
		systemctl --quiet is-active bigc
	else
		# After a reboot the number is another process's.
		[ -f "$pidfile" ] && read -r pid <"$pidfile" &&
			[ "$(tr '\0' ' ' 2>/dev/null <"/proc/$pid/cmdline")" = "$bin serve --resume " ]
	fi
}

start_node() {
	if $systemd; then
		systemctl start bigc
		return
	fi
	mkdir -p "${log%/*}" "${pidfile%/*}"
	(cd / && with_settings setsid "$bin" serve --resume) </dev/null >>"$log" 2>&1 &
	echo $! >"$pidfile"
	until running || ! kill -0 $! 2>/dev/null; do sleep 0.1; done # until it has become bigc
}

stop_node() {
	if $systemd; then
		[ ! -f "$UNIT" ] || systemctl stop bigc
	elif running; then
		kill "$pid"
		# The lock on its directory is the last thing that a node gives up.
		[ ! -d "$old_dir" ] || timeout 60 flock "$old_dir" true || die "the node (process $pid) does not stop: see $log"
	fi
}

# ask runs a bigc command against this host's node.
ask() { "$bin" --addr "$addr" "$@"; }

await_node() {
	logs="tail '$log'"
	if $systemd; then logs='journalctl -u bigc'; fi
	give_up=$(($(date +%s) + 300)) # a large state takes a while to load
	until ask node ls >/dev/null 2>&1; do
		sleep 0.2
		if ! running || [ "$(date +%s)" -ge "$give_up" ]; then
			die "bigc is installed, but its node does not serve: see \`$logs\`"
		fi
	done
}

report() {
	say "Installed $version as $bin." "  data      $BIGC_DIR" "  settings  $settings" "  log       $logs"
	if $systemd; then
		say "The node runs as bigc.service, and starts with the host."
	else
		say "The node runs as process $(cat "$pidfile"), and does not start with the host. After a boot, run:" \
			"  (set -a; eval \"\$(tr -d '\\r' <'$settings')\"; '$bin' serve --resume >>'$log' 2>&1 & echo \$! >'$pidfile')"
	fi
	[ "$(id -u)" = 0 ] || say "Without root it runs only your jobs and root's."
	[ "$addr" = 127.0.0.1:7470 ] || say "Commands on this host need: export BIGC_ADDR=$addr"
	mention_path
	say ''
}

mention_path() {
	case :$PATH: in *:"$bindir":*) ;; *) say "Add $bindir to your PATH." ;; esac
}

install_client() {
	download
	mv -f "$work/bigc" "$bin"
	say "Installed $version as $bin."
	mention_path
	say "Next: set BIGC_ADDR to a node, and BIGC_TOKEN from \`bigc token create --user NAME\`."
}

install_node() {
	check_settings
	download
	merge_settings
	was_running=false
	# A unit that is waiting for its disk counts too.
	if running || { $systemd && [ "$(systemctl is-active bigc)" = activating ]; }; then was_running=true; fi
	stop_node
	if ! addr=$(prepare); then
		if $was_running; then start_node; fi
		[ -z "$old_dir" ] || [ -f "$old_dir/node.json" ] || say "To found a new cluster instead, delete $settings first."
		die "nothing was installed, and any node on this host is as it was"
	fi
	mkdir -p "${settings%/*}"
	cp "$work/settings" "$settings.new"
	mv -f "$settings.new" "$settings"
	mv -f "$work/bigc" "$bin"
	if $systemd; then write_unit; fi
	start_node
	await_node
	report
	# A loop that upgrades host after host must stop here.
	ask status --wait >&2 || die "the node serves, but the cluster is not healthy: run \`bigc doctor\` before you touch another host"
	say '' "Next: \`bigc top\` watches the cluster, and \`bigc token create --join\` shows the line that adds a host."
}

uninstall() {
	[ -f "$bin" ] || die "there is no $bin: run this as the user who installed it, with the same BIGC_PREFIX"
	check_settings
	old_dir=$(saved_dir)
	[ -z "$old_dir" ] || stop_node
	if $systemd && [ -f "$UNIT" ]; then
		systemctl --quiet disable bigc
		rm "$UNIT"
		systemctl daemon-reload
	fi
	[ ! -d "$old_dir/tasks" ] || "$bin" keeper --stop "$old_dir/tasks"
	rm -f "$bin" "$pidfile"
	say "Removed $bin."
	[ -z "$old_dir" ] || say "The data is kept in $old_dir and the settings in $settings, so installing again resumes the node." \
		"If it is not coming back, run \`bigc node remove\` on another member."
}

main() {
	umask 022
	token=${BIGC_TOKEN:-}
	unset BIGC_TOKEN BIGC_AS
	os=$(uname -s | tr '[:upper:]' '[:lower:]')
	choose_paths
	case $* in
	'') if [ "$os" = linux ]; then install_node; else install_client; fi ;;
	--client) install_client ;;
	--uninstall) uninstall ;;
	-h | --help) usage ;;
	*) die "there is no such option: see --help" ;;
	esac
}

# Without the closing brace, a line cut after "main" would install instead of uninstall.
{ main "$@" </dev/null; }
