#!/bin/sh
# enter.sh build|test COMMAND...: hides the machine from whatever buildah, a kubelet or Docker would change.
set -eu
purpose=$1
shift
# Outside new namespaces, what follows would wreck the machine.
[ "$(readlink /proc/self/ns/mnt)" != "${OUTER_MOUNTS:?run make test-containers}" ]

# Writes to these folders land in memory, and go with the namespace.
discard_writes() {
  changes=$(mktemp -d)
  mount -t tmpfs tmpfs "$changes"
  for folder; do
    mkdir -p "$changes/upper$folder" "$changes/work$folder"
    mount -t overlay -o "lowerdir=$folder,upperdir=$changes/upper$folder,workdir=$changes/work$folder" overlay "$folder"
  done
}

if [ "$purpose" = build ]; then
  # buildah keeps locks and caches here, wherever its storage is.
  discard_writes /run /var/cache /var/lib
  exec "$@"
fi

ip link set lo up
hostname kubebus-test

# Mounted again inside a cgroup namespace, each hierarchy has the run's own cgroup as its root.
hierarchies=$(awk '$3 ~ /^cgroup2?$/ { print $2, $3, $4 }' /proc/mounts)
umount --recursive /sys/fs/cgroup
mount -t sysfs sysfs /sys
mount -t tmpfs tmpfs /sys/fs/cgroup
echo "$hierarchies" | while read -r point type options; do
  mkdir -p "$point"
  mount -t "$type" -o "$options" "$type" "$point"
done
if [ -f /sys/fs/cgroup/cgroup.controllers ]; then
  # With cgroup v2, only a cgroup that holds no process can hand controllers to its children.
  mkdir /sys/fs/cgroup/tests
  for process in 1 $$; do echo "$process" > /sys/fs/cgroup/tests/cgroup.procs; done
  sed 's/[a-z_]\+/+&/g' /sys/fs/cgroup/cgroup.controllers > /sys/fs/cgroup/cgroup.subtree_control
fi

mount -t tmpfs -o mode=755 tmpfs /run
discard_writes /etc /var /opt
for folder in /var/lib/kubelet /var/lib/containerd /var/lib/docker /var/log /etc/docker /etc/containerd /etc/cni; do
  mkdir -p "$folder"
  mount -t tmpfs -o mode=755 tmpfs "$folder"
done
rm -f /etc/resolv.conf /etc/hosts
echo "nameserver 127.0.0.1" > /etc/resolv.conf
echo "127.0.0.1 localhost kubebus-test" > /etc/hosts

# Only /proc/sys/net belongs to the namespace. The kubelet insists on the values below, so it reads them from files.
for folder in kernel vm fs; do mount --bind -o ro "/proc/sys/$folder" "/proc/sys/$folder"; done
for setting in kernel/panic=10 kernel/panic_on_oops=1 vm/overcommit_memory=1 vm/panic_on_oom=0 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p /run)
  echo "${setting#*=}" > "$file"
  [ ! -e "/proc/sys/${setting%=*}" ] || mount --bind "$file" "/proc/sys/${setting%=*}"
done
echo 1 > /proc/sys/net/ipv4/ip_forward

mount --make-rshared /
touch /run/kubebus-sandbox
exec "$@"
