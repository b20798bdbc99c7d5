a: open
# sops:enc
b: hidden-by-comment
c_secret: by-suffix
