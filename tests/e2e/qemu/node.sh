#!/busybox sh
# The userland of a node: it starts the agent, and prints sysfs whenever a line is typed.
# shellcheck shell=dash
set -eu

/busybox mkdir -p /bin
/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
dmesg -n 1
stty -echo

# vfio-pci is left for the agent to load.
rm -r /lib/modules
mkdir -p /lib/modules
mv /modules "/lib/modules/$(uname -r)"
depmod
modprobe virtio_pci
modprobe virtio_net
ip address add 10.0.2.15/24 dev eth0
ip link set eth0 up
modprobe igb
modprobe igbvf
modprobe vfio_iommu_type1

# A real node has long had entropy. Here only a read makes the kernel gather some.
head -c 1 /dev/random >/dev/null

# As in its pod, the agent has the node's root somewhere else.
mkdir /host
mount -o rbind / /host
/init node --server "$(cat /server)" --node guest --ca-file /ca --token-file /token \
  --host-root /host </dev/null &

describe() {
  echo "$1 $(basename "$(readlink "$2/driver")") $(cat "$2"/net/*/mtu 2>/dev/null || echo -)"
}

pf=/sys/class/net/eth1/device
while read -r name; do
  {
    echo "[$name]"
    describe pf $pf
    echo "count $(cat $pf/sriov_numvfs)"
    for vf in "$pf"/virtfn*; do
      [ ! -e "$vf" ] || describe "${vf##*/}" "$vf"
    done
    find /etc/sriov-operator /etc/udev -type f 2>/dev/null | sort
    echo "administrative MACs set: $(dmesg | grep -c 'setting MAC .* on VF')"
    echo "[end of $name]"
  } >/look
  cat /look
done
