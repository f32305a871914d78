# launch/rayjob.yaml without a volume claim: the work directory is in a bucket. First give the cluster the keys, and
# the sweep file with any small data that it names:
#
#   kubectl create secret generic asqp-s3 --from-env-file=s3.env      # AWS_ACCESS_KEY_ID=..., and the others
#   kubectl create configmap asqp-sweep --from-file=sweeps/lowresource.yaml
#   kubectl apply -f launch/rayjob-s3.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: asqp-ray
data:
  ray_bootstrap_config.yaml: "{}"  # without it, Ray's head asks cloud metadata addresses where it runs
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: asqp
spec:
  entrypoint: python -m asqp sweep /sweep/lowresource.yaml --workdir s3://your-bucket/runs --address auto
  backoffLimit: 5
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"  # it runs the launcher, and trains nothing
      template:
        spec:
          containers:
            - name: head
              image: &image registry.example.org/asqp:latest  # with asqp's extra `s3`, and a CUDA build of torch
              env:
                - &no-statistics {name: RAY_USAGE_STATS_ENABLED, value: "0"}
                - {name: HOME, value: /home/ray}
              envFrom: &keys [{secretRef: {name: asqp-s3}}]
              resources:
                limits: {cpu: "2", memory: 8Gi}
              volumeMounts:
                - {name: sweep, mountPath: /sweep}
                - name: guard
                  mountPath: /home/ray/ray_bootstrap_config.yaml
                  subPath: ray_bootstrap_config.yaml
          volumes:
            - {name: sweep, configMap: {name: asqp-sweep}}
            - {name: guard, configMap: {name: asqp-ray}}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 4
        minReplicas: 4
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: *image
                env: [*no-statistics]
                envFrom: *keys
                resources:
                  limits: {cpu: "8", memory: 48Gi, nvidia.com/gpu: "1", ephemeral-storage: 50Gi}
