# A cluster on EC2 whose GPU workers are spot machines, for Ray's cluster launcher (pip install boto3):
#
#   ray up launch/spot-cluster.yaml
#   ray exec launch/spot-cluster.yaml --tmux 'asqp sweep /sweeps/lowresource.yaml --workdir s3://your-bucket/runs \
#       --address auto --autoscaling --set resources.gpu=0.5'
#   asqp status s3://your-bucket/runs      # from anywhere
#   ray down launch/spot-cluster.yaml
#
# Put in your region, your image and your instance profile. The profile's role gives the nodes their keys, so none is
# in this file. It must be allowed to list, read, write and delete in the bucket, and on the head to start machines.
cluster_name: asqp
max_workers: 8
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false  # a spot machine cannot be stopped

auth:
  ssh_user: ubuntu

docker:
  image: registry.example.org/asqp:latest  # with asqp's extra `s3`, and a CUDA build of torch
  container_name: asqp
  run_options:
    - --env=AWS_EC2_METADATA_DISABLED=false
    - --env=AWS_REGION=us-east-1
    - --env=RAY_USAGE_STATS_ENABLED=0

head_node_type: head
available_node_types:
  head:  # on demand, since the cluster ends with it
    resources: {CPU: 0}  # it runs the launcher, and trains nothing
    node_config:
      InstanceType: m6i.xlarge
      IamInstanceProfile: &profile {Name: your-instance-profile}
      BlockDeviceMappings: &disk [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}]
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {}
    node_config:
      InstanceType: g5.2xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: *profile
      BlockDeviceMappings: *disk

file_mounts:
  /sweeps: ./sweeps

setup_commands: []
head_setup_commands: []
