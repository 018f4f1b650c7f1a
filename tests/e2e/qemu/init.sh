#!/busybox sh
# The whole userland of the test's operating system. An error ends it, and so panics the kernel.
# shellcheck shell=dash
set -eu

/busybox mkdir -p /bin /dev /proc /mnt
/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc
mount -t devtmpfs devtmpfs /dev
for module in /modules/*; do insmod "$module"; done
sh -eu /prepare.sh

# Disks appear some time after their driver has loaded.
until drive=$(findfs LABEL=config-2); do sleep 0.1; done
mount -t iso9660 -o ro "$drive" /mnt

# Keeps the kernel's messages out of the files.
dmesg -n 1
cd /mnt/openstack/latest
for file in *; do
  echo "[$file]"
  cat "$file"
  echo "[end of $file]"
done
echo '[end of config drive]'
while true; do sleep 3600; done
