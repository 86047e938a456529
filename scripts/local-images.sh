#!/usr/bin/env bash
# Runs a command with a private Docker engine and locally made images, for
# machines that have no engine or cannot pull:
#
#   scripts/local-images.sh make test-containers
#
# It needs root, Debian, iproute2 and micromamba. The engine and the command run
# in a network namespace that reaches nothing outside, so Go modules are fetched
# first. Nothing is installed, and the machine's own network is untouched.
set -euo pipefail
repo=$(cd "$(dirname "$0")/.." && pwd)

# fetch fills $work with the engine and the servers.
fetch() {
	mkdir "$work/engine"
	(
		cd "$work/engine"
		apt-get -qq -o APT::Sandbox::User=root download docker.io containerd runc tini
		for deb in *.deb; do dpkg -x "$deb" .; done
	)
	for spec in mysql-server=8.4 postgresql=18 redis-server=8 mongodb=8 etcd=3.4; do
		micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$work/${spec%=*}" "$spec"
	done
	cd "$repo/integration"
	go list -deps -test ./... >/dev/null
	ln -s "$(go tool -n go.etcd.io/etcd/server/v3)" "$work/etcd37"
}

# image STORE PROGRAM... makes the store's image from the programs, their
# libraries, any folders among them, and an entry point that takes the same
# settings as the official image's.
image() {
	local store=$1 files=(/bin/sh /bin/mkdir /usr/bin/setpriv "${@:2}") dirs=() file
	for file in "${files[@]}"; do
		if [[ -f $file ]]; then dirs+=("$(dirname "$file")"); fi
	done
	{
		printf '%s\n' "${files[@]}" /etc/passwd /etc/nsswitch.conf "$repo/scripts/image-entrypoint.sh"
		{ ldd "${files[@]}" 2>/dev/null || true; } | grep -o '/[^ ]* (' | tr -d ' (' | xargs realpath --no-symlinks
	} | sort -u | tar --create --dereference --hard-dereference --absolute-names --mode=a+rX --files-from=- --transform='s,.*image-entrypoint.sh,entrypoint,;s,^/,,' |
		docker import --change "ENV PATH=$(IFS=:; echo "${dirs[*]}")" \
			--change "ENTRYPOINT [\"/bin/sh\", \"/entrypoint\", \"$2\"]" - "shedlock-local/$store" >/dev/null
	export "SHEDLOCK_TEST_${store^^}_IMAGE=shedlock-local/$store"
}

if [[ -z ${LOCAL_IMAGES_DIR:-} ]]; then
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
	(fetch)
	# With its own process and mount tables too, nothing of the engine outlives the command.
	LOCAL_IMAGES_DIR=$work unshare --net --pid --fork --mount-proc --kill-child "$0" "$@"
	exit
fi

work=$LOCAL_IMAGES_DIR
export PATH=$work/engine/usr/bin:$work/engine/usr/sbin:$PATH
export DOCKER_HOST=unix://$work/docker.sock TESTCONTAINERS_HOST_OVERRIDE=127.0.0.1
ip link set lo up
mount -t tmpfs tmpfs /run
echo "{\"deprecated-key-path\": \"$work/key.json\"}" >"$work/daemon.json"
dockerd --config-file "$work/daemon.json" --host "$DOCKER_HOST" --data-root "$work/data" --exec-root "$work/exec" \
	--pidfile "$work/pid" --dns 127.0.0.1 --iptables=false --ip-forward=false --ip-masq=false >"$work/dockerd.log" 2>&1 &
engine=$!
trap 'kill $engine; wait $engine || true' EXIT
until docker version >/dev/null 2>&1; do
	if ((SECONDS > 120)) || ! kill -0 $engine 2>/dev/null; then
		cat "$work/dockerd.log" >&2
		exit 1
	fi
	sleep 0.2
done

image mysql "$work"/mysql-server/{bin/mysqld,share/mysql}
image postgres "$work"/postgresql/{bin/postgres,bin/initdb,share,lib/{plpgsql,dict_snowball}.so}
image redis "$work/redis-server/bin/redis-server"
image mongo "$work/mongodb/bin/mongod"
image etcd34 "$work/etcd/bin/etcd"
image etcd "$work/etcd37"
"$@"
