#!/usr/bin/env bash
# A head and a worker, each under gpuwhy, and a job on them. Run it only through tests/offline.
set -eu
options=(--block --disable-usage-stats --node-ip-address=127.0.0.1 --num-cpus=1 --object-store-memory=100000000)

await_start() {
    for _ in $(seq 240); do
        grep -q 'Ray runtime started' "$1" && return
        sleep 0.5
    done
    cat "$1"
    exit 1
}

gpuwhy run --label head -- ray start --head --port=6379 --include-dashboard=false --temp-dir="$HOME" "${options[@]}" \
    >head.log 2>&1 &
head=$!
await_start head.log
gpuwhy run --label worker -- ray start --address=127.0.0.1:6379 --resources='{"worker": 1}' "${options[@]}" \
    >worker.log 2>&1 &
worker=$!
await_start worker.log

python "$(dirname "$0")/ray_job.py"
for node in $worker $head; do
    kill "$node"
    wait "$node" || true
done
