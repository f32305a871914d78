# A sweep on Kubernetes, through the KubeRay operator (1.6 or later):  kubectl apply -f launch/rayjob.yaml
#
# It needs an image with asqp installed and a CUDA build of torch, and a ReadWriteMany volume claim `asqp` that holds
# the sweep file. If the head is lost, or runs have failed, the job starts again on a new cluster and goes on.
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
  entrypoint: python -m asqp sweep /shared/lowresource.yaml --workdir /shared/runs --address auto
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
              image: &image registry.example.org/asqp:latest
              env:
                - &no-statistics {name: RAY_USAGE_STATS_ENABLED, value: "0"}
                - &models {name: HF_HOME, value: /shared/models}
                - {name: ASQP_CACHE, value: /shared/data}
                - {name: HOME, value: /home/ray}
              resources:
                limits: {cpu: "2", memory: 8Gi}
              volumeMounts:
                - &mount {name: shared, mountPath: /shared}
                - name: guard
                  mountPath: /home/ray/ray_bootstrap_config.yaml
                  subPath: ray_bootstrap_config.yaml
          volumes:
            - &volume {name: shared, persistentVolumeClaim: {claimName: asqp}}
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
                env: [*no-statistics, *models]
                resources:
                  limits: {cpu: "8", memory: 48Gi, nvidia.com/gpu: "1"}
                volumeMounts: [*mount]
            volumes: [*volume]
