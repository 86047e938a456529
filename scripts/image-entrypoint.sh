#!/bin/sh
# The entry point of the images that local-images.sh makes. It starts the server
# in $1 as its official image would, for the settings that the tests use.
set -eu
server=$1
shift
mkdir -m 1777 /data
cd /data

case $server in
*/mysqld)
	set -- "$server" --no-defaults --user=root --datadir=/data/db --tmpdir=/data --socket=/data/socket --mysqlx=0 --skip-name-resolve \
		--character-set-server=utf8mb4 --collation-server=utf8mb4_0900_ai_ci "$@"
	"$@" --initialize-insecure --init-file=/docker-entrypoint-initdb.d/setup.sql
	exec "$@"
	;;
*/postgres)
	nobody="setpriv --reuid=65534 --regid=65534 --clear-groups"
	echo "$POSTGRES_PASSWORD" >password
	$nobody initdb -D db --username="$POSTGRES_USER" --pwfile=password --auth=scram-sha-256 --encoding=UTF8 --no-locale --no-sync
	echo "host all all all scram-sha-256" >>db/pg_hba.conf
	echo "CREATE DATABASE $POSTGRES_DB" | $nobody postgres --single -D db postgres
	exec $nobody postgres -D db -h '*' -k '' "$@"
	;;
*/redis-server) exec "$server" --protected-mode no "$@" ;;
*/mongod) exec "$server" --bind_ip_all --dbpath /data --nounixsocket "$@" ;;
*) exec "$server" "$@" ;;
esac
