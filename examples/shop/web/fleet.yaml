name: shop-web
defaultNamespace: shop

dependsOn:
  - name: shop-settings
