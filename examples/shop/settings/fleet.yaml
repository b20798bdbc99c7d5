name: shop-settings
defaultNamespace: shop

diff:
  comparePatches:
    # Whoever is on call may change the banner. It is not drift, and it
    # survives later commits unless they change the banner too.
    - kind: ConfigMap
      name: settings
      jsonPointers: [/data/banner]
