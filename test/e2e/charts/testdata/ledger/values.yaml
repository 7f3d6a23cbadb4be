size: 1Gi
spare: true
label: valid
