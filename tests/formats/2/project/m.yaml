archs: [sm_80]
kernels: [{source: k.cu, include: [include], defines: {N: [1, 2]}, label: 'k-{N}'}]
