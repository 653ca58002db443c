# Runs what compose.yaml and the Dockerfile say, with no Docker engine. Lethe runs as the image's user
# in a root like the image's, beside this machine's PostgreSQL and versitygw. It needs Compose and jq.
if [ -z "${LETHE_TEST_POSTGRES:-}" ]; then
	"$checkout/scripts/with-postgres" "$checkout/scripts/test-install" compose >/dev/null
	return
fi
compose=(docker compose)
if command -v docker-compose >/dev/null; then compose=(docker-compose); fi
compose+=(--file "$checkout/compose.yaml" --env-file /dev/null config --format json)
refuses 'in \.env' env -u POSTGRES_PASSWORD -u S3_SECRET "${compose[@]}"

[[ $LETHE_TEST_POSTGRES =~ ^postgres://lethe:([^@]+)@([^/]+)/ ]] || fail "unset LETHE_TEST_POSTGRES"
password=${BASH_REMATCH[1]} postgres=${BASH_REMATCH[2]} s3=127.0.0.1:$((20000 + RANDOM % 12000))
psql --quiet "$LETHE_TEST_POSTGRES" -c 'CREATE DATABASE lethe'
POSTGRES_PASSWORD=$password S3_SECRET=s$password "${compose[@]}" |
	sed -E "s#postgres:5432#$postgres#; s#(s3|127.0.0.1)?:7070#$s3#; s# /data# $PWD/archive#g" >compose.json
environment() { jq -r ".services.$1.environment | to_entries[] | \"\(.key)=\(.value)\"" compose.json; }

mapfile -t variables < <(environment s3)
env "${variables[@]}" PATH="$checkout/.tools/bin:$PATH" sh -c "$(jq -r '.services.s3.entrypoint[2]' compose.json)" >s3.log 2>&1 &
curl -fs --retry 30 --retry-delay 1 --retry-connrefused -o /dev/null "$(jq -r '.services.s3.healthcheck.test[-1]' compose.json)"

"$checkout/scripts/build" "$PWD/root/usr/bin" -trimpath
install -d -o 65532 -g 65532 root/tmp root/var/lib/lethe volume
mkdir root/proc
cp -R "$sample" root/sample
mapfile -t variables < <(sed -n 's/^ENV //p' "$checkout/Dockerfile" | tr ' ' '\n' && environment lethe)
# shellcheck disable=SC2016
container=(env -i PATH="$PATH" "${variables[@]}" LETHE_LISTEN=127.0.0.1:0 unshare --mount sh -ec '
	mount --rbind /proc root/proc
	[ "$0" = none ] || mount --bind volume "root$0"
	exec unshare --root root --setuid 65532 --setgid 65532 /usr/bin/lethe "$@"')
volume=$(jq -r '.services.lethe.volumes[0].target' compose.json)

refuses 'master key would be lost' timeout 60 "${container[@]}" none serve
serve "${container[@]}" "$volume" serve
curl -fsS -o /dev/null "$url/readyz"
main_job /sample "${container[@]}" "$volume"
stop
[ "$(ls volume)" = master.key ] || fail "the volume holds more than the master key: $(ls volume)"
expect ndjson.zst find archive/audit
