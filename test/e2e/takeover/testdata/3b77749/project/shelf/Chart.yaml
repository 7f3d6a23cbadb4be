apiVersion: v2
name: shelf
version: 1.0.0
description: Holds a label and a password.
