#!/bin/sh
# Saves what `planner import openstack` needs in a new folder: sh collect.sh [FOLDER]
# It only lists and shows. It needs an admin's OS_CLOUD or OS_* variables, and osc-placement.
set -eu
umask 077
folder=${1:-openstack-files}
[ ! -e "$folder" ] || { echo "$folder exists already" >&2; exit 1; }
mkdir "$folder.partial"

# 2.87 is the last version in which a hypervisor tells its figures.
nova=2.87
os() { openstack --os-compute-api-version "$nova" --os-placement-api-version 1.29 "$@"; }
save() {
    file=$folder.partial/$1.json
    echo "$1" >&2
    shift
    os "$@" -f json >"$file" || { rm "$file"; return 1; }
}
values() { sed -n 's/^ *"'"$1"'": "\([^"]*\)".*/\1/p'; }

# Nova cuts every list at its max_limit, and not every client asks for the rest.
# pages NAME COLUMN OPTION COMMAND... asks until a page is empty. If a later page fails,
# or repeats the one before, NAME.unfinished stays, and tells the importer not to trust the list.
repeated=
pages() {
    name=$1 key=$2 option=$3 page=1 count=0 last=
    shift 3
    : >"$folder.partial/$name.unfinished"
    save "$name" "$@" || return 1
    while listed=$(values "$key" <"$file") && [ -n "$listed" ]; do
        [ "$last" != "$(echo "$listed" | tail -n 1)" ] || { rm "$file"; repeated=$name; return; }
        last=$(echo "$listed" | tail -n 1) page=$((page + 1))
        count=$((count + $(echo "$listed" | wc -l)))
        if [ "$option" = --offset ]; then next=$count; else next=$last; fi
        save "${name}_$(printf %05d "$page")" "$@" "$option" "$next" || return 0
    done
    grep -q '{' "$file" || rm "$folder.partial/$name.unfinished"
}
saved_ids() { cat "$folder.partial/$1"*.json | values ID; }

save providers resource provider list
save versions versions show --service compute || echo "Going on without the release" >&2
pages hypervisors ID --marker hypervisor list --long
save services compute service list --long
save aggregates aggregate list --long
pages flavors ID --marker flavor list --all --long
pages migrations UUID --marker server migration list

# Named columns only: a server's properties may hold secrets.
set -- server list --all-projects --long --no-name-lookup \
    -c ID -c Name -c Status -c Flavor -c Host -c "Image Name" -c "Project ID"
# From 2.96, Nova tells which servers must stay in their zone.
nova=2.96
if os server list --all-projects --no-name-lookup --limit 1 >/dev/null 2>&1; then
    set -- "$@" -c "Pinned Availability Zone"
else
    nova=2.87
fi
pages servers ID --marker "$@"
# A soft-deleted server holds its resources, and only a list of its own shows it.
pages soft-deleted-servers ID --marker "$@" --deleted --status SOFT_DELETED || true
nova=2.87

pages groups ID --offset server group list --all-projects --long
for id in $(saved_ids groups); do
    save "group-$id" server group show "$id" || echo "Going on without the rules of group $id" >&2
done
# Newer clients ignore --offset. The list is whole if Nova gives a longer page of servers.
# Otherwise each server that is in none of the saved groups is asked for its own.
if [ "$repeated" = groups ]; then
    whole=true
    page=$(os server list --all-projects --no-name-lookup --limit $((count + 1)) -f value -c ID)
    if [ "$(echo "$page" | wc -l)" -le "$count" ]; then
        ids=$(saved_ids servers)
        [ "$(echo "$ids" | wc -l)" -le "$count" ] || : >"$folder.partial/empty-groups.unfinished"
        for id in $ids; do
            ! cat "$folder.partial"/group*.json | grep -q -F "$id" || continue
            echo "the group of server $id" >&2
            shown=$(os server show "$id" -f value -c server_groups) || whole=false
            for group in $(echo "$shown" | tr -cs '0-9a-f-' '\n' | grep -x '.\{36\}'); do
                save "group-$group" server group show "$group" || whole=false
            done
        done
    fi
    ! "$whole" || rm "$folder.partial/groups.unfinished"
fi

ids=$(os resource provider list -f value -c uuid)
for id in $ids; do
    save "inventory-$id" resource provider inventory list "$id"
    save "traits-$id" resource provider trait list "$id"
    save "aggregates-$id" resource provider aggregate list "$id"
    save "allocations-$id" resource provider show --allocations "$id"
done
for id in $(saved_ids hypervisors); do
    # Before 2.88 the client asks the host for its uptime, and fails if the host is down.
    save "hypervisor-$id" hypervisor show "$id" ||
        (nova=2.88 && save "hypervisor-$id" hypervisor show "$id") ||
        echo "Going on without the details of hypervisor $id" >&2
done
save providers-after resource provider list

mv "$folder.partial" "$folder"
echo "Saved in $folder" >&2
