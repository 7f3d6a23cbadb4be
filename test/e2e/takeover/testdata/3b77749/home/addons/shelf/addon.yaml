chart:
  namespace: shop
  source: chart.tgz
description: Holds a label and a password.
name: shelf
