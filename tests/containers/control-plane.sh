#!/bin/sh
# control-plane.sh ADDRESS FOLDER KUBECONFIG: etcd and an API server, which KUBECONFIG reaches at ADDRESS.
# The test node runs this, and so does the image that stands in for k3s.
set -eu
address=$1 folder=$2 kubeconfig=$3 pki=$2/pki
advertised=$([ "$address" = 127.0.0.1 ] && hostname -i || echo "$address")

# Given a version, kubeadm does not look one up on the internet.
version=$(kubeadm version --output short | grep -oE '[0-9]+\.[0-9]+\.[0-9]+' | head -n 1)
cat > "$folder/kubeadm.yaml" <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: $advertised}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v$version
controlPlaneEndpoint: $address:6443
certificatesDir: $pki
encryptionAlgorithm: ECDSA-P256
apiServer: {certSANs: [k3s]}
END
kubeadm init phase certs all --config "$folder/kubeadm.yaml"
kubeadm init phase kubeconfig super-admin --config "$folder/kubeadm.yaml" --kubeconfig-dir "$folder"
cp "$folder/super-admin.conf" "$kubeconfig"
chmod 644 "$kubeconfig"

etcd --data-dir "$folder/etcd" --logger zap --log-level warn --experimental-watch-progress-notify-interval 1s \
  --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
  --listen-peer-urls http://127.0.0.1:2380 --initial-advertise-peer-urls http://127.0.0.1:2380 \
  --initial-cluster default=http://127.0.0.1:2380 &
# OpenShift turns that admission plugin on: an owner reference then takes rights on the owner.
exec kube-apiserver --advertise-address "$advertised" --etcd-servers http://127.0.0.1:2379 \
  --authorization-mode RBAC --enable-admission-plugins OwnerReferencesPermissionEnforcement \
  --client-ca-file "$pki/ca.crt" --tls-cert-file "$pki/apiserver.crt" --tls-private-key-file "$pki/apiserver.key" \
  --kubelet-client-certificate "$pki/apiserver-kubelet-client.crt" --kubelet-client-key "$pki/apiserver-kubelet-client.key" \
  --kubelet-preferred-address-types InternalIP --service-cluster-ip-range 10.96.0.0/12 \
  --service-account-issuer https://kubernetes.default.svc \
  --service-account-key-file "$pki/sa.pub" --service-account-signing-key-file "$pki/sa.key"
