archs: [sm_80, sm_90]
kernels:
  - {source: fill.cu, label: fill}
