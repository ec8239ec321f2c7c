apiVersion: v2
name: shop
description: An application whose `helm upgrade` waits for Serin's verdict, and fails with it
version: 0.1.0
