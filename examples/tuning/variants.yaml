kernels:
  - source: gemm.cu
    defines: {TILE: [8, 16, 32], WORK: [2, 4, 8, 16]}
    label: gemm-{TILE}-{WORK}
    optional: true
