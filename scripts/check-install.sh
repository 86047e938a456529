#!/usr/bin/env bash
# Installs the last commit as a user would: outside the checkout, from a git URL,
# both from main and from a trial release. A local copy stands in for the
# repository, and git may use no other.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$(GOWORK=off go list -m)
version=v0.0.1-trial.$(date +%s)
cache=$(go env GOMODCACHE)
work=$(mktemp -d)

# Each store's package, and how the module path of its client starts.
stores='jdbc/mysql github.com/go-sql-driver/
jdbc/postgres github.com/jackc/
jdbc/sqlite modernc.org/
redis github.com/redis/
mongo go.mongodb.org/
etcd go.etcd.io/
kubernetes k8s.io/
dynamodb github.com/aws/
nats github.com/nats-io/
hazelcast github.com/shedlock-go/shedlock/hazelcast
zookeeper github.com/go-zookeeper/'

fail() {
	echo "check-install: $*" >&2
	exit 1
}

# forget drops this project from the module cache, so that the trial and the real
# repository never mix there. A cache of its own would mean compiling every client again.
forget() {
	local clone
	chmod -R u+w "$cache/$root"{,@*} 2>/dev/null || true
	rm -rf "${cache:?}/$root"{,@*} "$cache/cache/download/$root"
	for clone in "$cache"/cache/vcs/*.info; do
		if grep -qs "$root\$" "$clone"; then rm -rf "${clone%.info}" "$clone"; fi
	done
}
trap 'forget; rm -rf "$work"' EXIT
forget

# program STORE VERSION makes a new program that uses one store, enters its
# folder, and checks that it links that store's client and no other.
program() {
	local linked package client
	cd "$(mktemp -d "$work/program.XXXX")"
	sed "s|STORE|$1|" >main.go <<-'GO'
		package main

		import (
			"context"
			"fmt"
			"log"
			"os"
			"time"

			"github.com/shedlock-go/shedlock"
			_ "github.com/shedlock-go/shedlock/STORE"
			"github.com/shedlock-go/shedlock/providers"
		)

		func main() {
			ctx := context.Background()
			store, err := providers.Open(ctx, os.Args[1])
			if err != nil {
				log.Fatal(err)
			}
			defer store.Close()
			fmt.Println(shedlock.New(store).Run(ctx, shedlock.Config{Name: "job", AtLeastFor: time.Hour}, shedlock.AssertLocked))
		}
	GO
	{ go mod init example.com/program && go get "$root@$2" "$root/${1%/*}@$2" && go get .; } 2>log || fail "go get $1@$2: $(cat log)"
	linked=$(go list -deps -f '{{with .Module}}{{.Path}}{{end}}' .)
	while read -r package client; do
		if grep -q "^$client" <<<"$linked"; then
			[[ $package == "$1" ]] || fail "a program on $1 links $client"
		else
			[[ $package != "$1" ]] || fail "a program on $1 does not link $client"
		fi
	done <<<"$stores"
	echo "ok: $1@$2 links its own client only"
}

# runs_once VERSION builds a program on SQLite, which must run its task and then skip it.
runs_once() {
	program jdbc/sqlite "$1"
	go build
	[[ $(./program sqlite:locks.db && ./program sqlite:locks.db) == $'true <nil>\nfalse <nil>' ]] ||
		fail "a program on $1 did not run its task and then skip it"
	echo "ok: a program on $1 runs a locked task"
}

# installs PACKAGE installs the command, which must run a job and then skip it.
installs() {
	local bin job
	bin=$(mktemp -d "$work/bin.XXXX")
	GOBIN=$bin go install "$1" 2>"$bin/log" || fail "go install $1: $(cat "$bin/log")"
	job=("$bin/shedlock" run --url "sqlite:$bin/locks.db" --name job --at-least-for 1h -- echo ran)
	[[ $("${job[@]}" && "${job[@]}") == ran ]] || fail "the command from $1 did not run its job exactly one time of two"
	echo "ok: go install $1"
}

mkdir "$work/repo"
git archive HEAD | tar -x -C "$work/repo"
cat >"$work/gitconfig" <<EOT
[user]
	name = Trial
	email = trial@example.com
[url "file://$work/repo"]
	insteadOf = https://$root
EOT
export GIT_CONFIG_GLOBAL=$work/gitconfig GIT_CONFIG_NOSYSTEM=1 GIT_ALLOW_PROTOCOL=file
export GOPRIVATE=${root%/*} GONOPROXY=${root%/*}
GONOSUMDB=$(go env GONOSUMDB),${root%/*}
export GONOSUMDB
cd "$work/repo"
git init --quiet --initial-branch=main
git add --all
git commit --quiet --message Trial

installs ./cmd/shedlock
git checkout --quiet . # the build may have added checksums
runs_once main

"$work/repo/scripts/release.sh" "$version" >/dev/null
runs_once "$version"
while read -r store _; do
	[[ $store == jdbc/sqlite ]] || program "$store" "$version"
done <<<"$stores"
cd "$work"
installs "$root/cmd/shedlock@$version"
