#!/usr/bin/env bash
# A Ray node under gpuwhy, and a job on it from outside. Run it only through tests/offline, whose settings allow no
# second node.
set -eu

gpuwhy run -- ray start --block --head --port=6379 --node-ip-address=127.0.0.1 --disable-usage-stats \
    --include-dashboard=false --temp-dir="$HOME" --num-cpus=1 --object-store-memory=100000000 >head.log 2>&1 &
head=$!
until grep -qs 'Ray runtime started' head.log; do
    kill -0 $head
    sleep 0.5
done

python "$(dirname "$0")/ray_job.py"
kill $head
wait $head || true
