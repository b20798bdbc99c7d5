# The database.
apiVersion: v1
kind: Secret
metadata:
    name: db
stringData:
    password: correct-horse-7
    odd: a{{ b }}${ c }
    lines: |
        one
        two
---
apiVersion: v1
kind: ConfigMap
metadata:
    name: settings
data:
    dsn: battery-staple-9
