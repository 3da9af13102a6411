# docker compose -f docker-compose.yml -f docker-compose.gpu.yml up --build
# A file of its own, because compose refuses to start a GPU reservation on a host without one.
x-gpu: &gpu
  resources:
    reservations:
      devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

services:
  api:
    image: persona-serve-api-cuda  # else compose would reuse a CPU image that it built earlier
    pull_policy: build
    build: {target: cuda}
    deploy: *gpu

  train:
    deploy: *gpu
    shm_size: 2gb  # NCCL, with several GPUs
