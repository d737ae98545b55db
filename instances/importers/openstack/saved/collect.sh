#!/bin/sh
# Saves what `planner import openstack` needs in a new folder: sh collect.sh [FOLDER]
# It only lists and shows. It needs an admin's OS_CLOUD or OS_* variables, and osc-placement.
set -eu
umask 077
folder=${1:-openstack-files}
[ ! -e "$folder" ] || { echo "$folder exists already" >&2; exit 1; }
mkdir "$folder.partial"

# 2.87 is the last version in which a hypervisor tells its figures.
os() { openstack --os-compute-api-version 2.87 --os-placement-api-version 1.29 "$@"; }
save() { file=$1; shift; echo "$file" >&2; os "$@" -f json >"$folder.partial/$file.json"; }

save providers resource provider list
save hypervisors hypervisor list --long
save services compute service list --long
save aggregates aggregate list --long
save flavors flavor list --all --long
save groups server group list --all-projects --long
save migrations server migration list
# Named columns only: a server's properties may hold secrets.
save servers server list --all-projects --long --no-name-lookup \
    -c ID -c Name -c Status -c Flavor -c Host -c "Image Name" -c "Project ID"

ids=$(os resource provider list -f value -c uuid)
for id in $ids; do
    save "inventory-$id" resource provider inventory list "$id"
    save "traits-$id" resource provider trait list "$id"
    save "aggregates-$id" resource provider aggregate list "$id"
    save "allocations-$id" resource provider show --allocations "$id"
done
ids=$(os hypervisor list -f value -c ID)
for id in $ids; do save "hypervisor-$id" hypervisor show "$id"; done
ids=$(os server group list --all-projects -f value -c ID)
for id in $ids; do save "group-$id" server group show "$id"; done
save providers-after resource provider list

mv "$folder.partial" "$folder"
echo "Saved in $folder" >&2
