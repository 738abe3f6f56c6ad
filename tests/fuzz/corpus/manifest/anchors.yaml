kernels:
  - &base {source: a.cu, archs: sm_90, defines: {N: [1, 2]}}
  - <<: *base
    exclude: {N: 1}
