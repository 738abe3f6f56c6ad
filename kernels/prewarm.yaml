# Every sample kernel, for `kcache prewarm`.
archs: [sm_80, sm_90]
options: [-std=c++17]
kernels:
  - {source: saxpy.cu, label: saxpy}
  - {source: vector.cu, label: vector}
  - {source: half.cu, label: half}
  - {source: block_sort.cu, label: block_sort}
  - source: matmul.cu
    defines: {TILE: [8, 16, 32]}
    exclude: [{TILE: 32, arch: sm_80}]
    label: matmul-{TILE}
  - source: reduce.cu
    defines: {TYPE: [float, int]}
    names: ["reduce<{TYPE}>"]
    label: reduce-{TYPE}
