chapter: svm
data: digits.npz
preset: smoke
grid:
  components: 8
  loss: [hinge, squared]
