apiVersion: v2
name: store
description: Has a hook, CRDs, a claim and a lookup.
version: 1.0.0
