# Has the kernel assemble the root volume from its superblocks, as mdadm would.
# shellcheck shell=dash
mkdir /sys
mount -t sysfs sysfs /sys
echo md0 >/sys/module/md_mod/parameters/new_array
cd /sys/block/md0/md || exit
echo 1.2 >metadata_version
for member in vda1 nvme0n1p1; do
  until [ -e "/sys/class/block/$member/dev" ]; do sleep 0.1; done
  cat "/sys/class/block/$member/dev" >new_dev
done
# Read-only, so that no time goes into synchronising it.
echo readonly >array_state
# Opening it makes the kernel look for partitions.
: </dev/md0
echo "[$(cat level) of $(cat raid_disks) disks, $(cat degraded) missing]"
