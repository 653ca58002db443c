# The unit's command is run as the unit's user, and not by systemd.
for path in /usr/bin/lethe /etc/lethe /var/lib/lethe /var/lib/lethe-key; do
	[ ! -e "$path" ] || fail "$path exists, and this check would remove it"
done
if getent passwd lethe >/dev/null; then fail "the user lethe exists, and this check would remove it"; fi
package=$(echo "$checkout"/dist/lethe_*_"${platform#*_}".deb)
[ -f "$package" ] || fail "run make dist first"

after() {
	dpkg --purge lethe >/dev/null 2>&1
	rm -rf /var/lib/lethe /var/lib/lethe-key
	userdel lethe
}
expect 'systemctl enable' dpkg --install "$package"

unit=/usr/lib/systemd/system/lethe.service
complaints=$(systemd-analyze verify --man=no "$unit" 2>&1) && [ -z "$complaints" ] || fail "$complaints"
# Some systems leave out manuals and documents when they install.
dpkg-deb --extract "$package" files
expect 'lethe-erase' man -M files/usr/share/man lethe-erase
expect 'complete .*lethe' bash -c '. /usr/share/bash-completion/completions/lethe && complete -p lethe'

as_lethe=(setpriv --reuid lethe --regid lethe --clear-groups)
lethe=(/usr/bin/lethe --config /etc/lethe/lethe.yaml)
read -ra start < <(sed -n 's/^ExecStart=//p' "$unit")
serve "${as_lethe[@]}" "${start[@]}"
curl -fsS -o /dev/null "$url/readyz"
main_job files/usr/share/doc/lethe/examples/sample "${as_lethe[@]}" "${lethe[@]}"
expect '"findings":\[\]' "${as_lethe[@]}" "${lethe[@]}" doctor --json
refuses 'sudo -u' "${lethe[@]}" checkpoint
stop

echo 'log: kept' >>/etc/lethe/lethe.yaml
dpkg --install "$package" >/dev/null
expect 'log: kept' cat /etc/lethe/lethe.yaml

expect '/var/lib/lethe-key is kept' dpkg --purge lethe
[ -f /var/lib/lethe-key/master.key ] && [ -f /var/lib/lethe/lethe.db ] || fail "a purge deleted the store"
[ ! -e /usr/bin/lethe ] && [ ! -e /etc/lethe ] || fail "a purge left files"
