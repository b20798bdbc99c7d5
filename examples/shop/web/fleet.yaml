name: shop-web
defaultNamespace: shop

dependsOn:
  - name: shop-settings

# Under a hub, the canary must be healthy for three seconds before the rest get a commit.
rolloutStrategy:
  minReadySeconds: 3
  partitions:
    - name: canary
      clusterSelector:
        matchLabels: {env: canary}
    - name: rest
      clusterSelector:
        matchExpressions: [{key: env, operator: NotIn, values: [canary]}]
