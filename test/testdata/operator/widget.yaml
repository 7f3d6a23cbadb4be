apiVersion: example.test/v1
kind: Widget
metadata: {name: first}
spec: {text: new}
