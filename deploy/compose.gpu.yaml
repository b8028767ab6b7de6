# Puts the workers on an NVIDIA GPU. In .env: COMPOSE_FILE=compose.yaml:compose.gpu.yaml
x-gpu: &gpu
  build: { context: .., dockerfile: deploy/Dockerfile.tensorrt }
  healthcheck: { start_period: 20m } # the first start builds the engines
  deploy:
    resources:
      reservations:
        devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

services:
  worker-cxr: *gpu
  worker-ctpa: *gpu
