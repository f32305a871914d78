#!/usr/bin/env bash
# A sweep on the nodes of one SLURM job. With asqp's environment active, and the work directory on a shared disk:
#
#   sbatch --nodes=4 launch/sweep.slurm sweeps/lowresource.yaml --workdir /shared/runs
#
# The arguments are those of `asqp sweep`. A job that is pre-empted or runs out of time is queued again and goes on.
#
#SBATCH --job-name=asqp
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --mem=128G
#SBATCH --time=12:00:00
#SBATCH --no-kill
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# For saving the runs, finishing evaluations and writing the report before the job's time is up.
margin=${ASQP_MARGIN_SECONDS:-600}
cpus=${SLURM_CPUS_PER_TASK:-1}

scratch=$(mktemp -d /tmp/asqp-XXXXXX)  # Ray's sockets need a shorter path than a job's TMPDIR has
children=()
# shellcheck disable=SC2317
finish() {
    kill "${children[@]}" 2> /dev/null || true
    wait
    rm -rf "$scratch"
}
trap finish EXIT
trap 'exit 130' INT TERM

export RAY_USAGE_STATS_ENABLED=0 RAY_AUTH_MODE=token RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S=0
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))' | tee "$scratch/token")
export RAY_AUTH_TOKEN
# Other jobs may have a Ray on the same nodes, so no port is fixed.
free_port() { python -c 'import socket; print(socket.create_server(("", 0)).getsockname()[1])'; }
port=$(free_port)
address=$(python -c 'import ray; print(ray.util.get_node_ip_address())'):$port
any_ports=(--min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0)

# The head trains nothing. Its home has the file without which Ray asks cloud metadata addresses where it runs.
echo '{}' > "$scratch/ray_bootstrap_config.yaml"
PYTHONUSERBASE=$(python -m site --user-base || true) HOME=$scratch TMPDIR=$scratch \
    ray start --head --block --port="$port" --num-cpus=0 --num-gpus=0 --temp-dir="$scratch" \
    --ray-client-server-port="$(free_port)" --dashboard-port="$(free_port)" "${any_ports[@]}" > /dev/null &
children+=($!)
until [[ -S $scratch/session_latest/sockets/raylet ]]; do  # or this node's worker would race it for the name
    kill -0 "${children[0]}"  # ends the job if the head could not start
    sleep 1
done
srun --cpus-per-task="$cpus" --no-kill --kill-on-bad-exit=0 --wait=0 \
    ray start --address="$address" --block --num-cpus="$cpus" "${any_ports[@]}" > /dev/null &
children+=($!)
echo "Ray's head is $address, and its token is in $scratch/token on $(hostname)."

python - "$address" "$SLURM_JOB_NUM_NODES" << 'PYTHON'
import sys, time, ray

ray.init(sys.argv[1], logging_level="error")
wanted, end = int(sys.argv[2]), time.time() + 300
while (found := sum(node["Alive"] for node in ray.nodes()) - 1) < wanted and time.time() < end:
    time.sleep(1)
print(f"{found} of {wanted} nodes have joined.")
PYTHON

budget=() deadline=
if [[ $(SLURM_TIME_FORMAT=%s squeue --noheader --jobs="$SLURM_JOB_ID" --format=%e) =~ ^[0-9]+$ ]]; then
    deadline=$((BASH_REMATCH[0] - margin))
    if ((deadline - $(date +%s) < 60)); then
        echo "The job's time leaves under a minute to train. Give sbatch a longer --time." >&2
        exit 2
    fi
    budget=(--time-budget "$((deadline - $(date +%s)))s")
fi

python -m asqp sweep --address "$address" "${budget[@]}" "$@" &
children+=($!)
status=0
wait $! || status=$?
if [[ $deadline ]] && ((status < 2 && $(date +%s) >= deadline)); then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
