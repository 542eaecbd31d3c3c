apiVersion: v2
name: greeter
description: The chart of `talosmith demo`.
version: 1.0.0
