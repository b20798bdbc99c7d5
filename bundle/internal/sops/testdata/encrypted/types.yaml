#ENC[AES256_GCM,data:NBfPchPmfMroqRxe,iv:9z/UZH5EtOJwWJM06gKIjFL7JGl5rDlnd7O5LCnr+Ns=,tag:bZczIJyUWUcDT45xpPKGkA==,type:comment]
text: ENC[AES256_GCM,data:VdZev8MbP9GSODu+2jM+,iv:KB6upU8GDLRhhbOu5inePeYE/6ZsdarDtQDArbenEiw=,tag:zF9KVT1cXvz5ZbFUawbs/A==,type:str]
#ENC[AES256_GCM,data:Nytl6aLlTEnVMWFy57G/5A==,iv:GXRp/NnAdwU/xMmCh+VHUdulGt0PZJouNkQVfw0Iw2A=,tag:HUkYL5fXSvXYDMNuVZMh7Q==,type:comment]
nested:
    #ENC[AES256_GCM,data:rFIWzR519MSV7GhS,iv:Dfm/Z72hDDMULcLol193FcnvK/cP42fiUBy51X04044=,tag:QHnvAjB91J+tReh3AYCHsw==,type:comment]
    float: ENC[AES256_GCM,data:Py61,iv:0QPpKS8/zf/6RTqUYuN1jY0GeugqNv1T/x0njay1ydQ=,tag:70YHjgijabrpJKBAZte9hQ==,type:float]
    whole: ENC[AES256_GCM,data:SA==,iv:8xlrCW6fuh7QKTdcE7nFVtV+8iY+yMc7NA+TI9rGfc4=,tag:Pnk1H6gLqgIhIlDfEREblQ==,type:float]
    int: ENC[AES256_GCM,data:XoQ=,iv:1RIL2vs6T/iPbGYo9WV6kMVCG5ONvJorRbG/hfqPPD4=,tag:8y9Kt41r9Ub6tAnqT9PSDQ==,type:int]
    octal: ENC[AES256_GCM,data:XbCh,iv:1264vdQoTSWCKi2Z/dFapY6hEM7rMLdwVPawAp2AFSc=,tag:Sc0juhYXxYFpIv7n4w3m9Q==,type:int]
    huge: ENC[AES256_GCM,data:lxXgW2LjyBJPTYRUsNegITyXzw==,iv:VCQcXoqgKT5pcjgioJqHhhdK3MGE+3riszhYPVnryw8=,tag:yKdi6wUfGZD9wxT9Jtw6gA==,type:int]
    bool: ENC[AES256_GCM,data:cSeVIg==,iv:IuG7YNzfZgUh1iAlbNV0p1o0P3WqG5J43T7Hf/85pdU=,tag:BrAijatlYVSemn10BBfm7w==,type:bool]
    word: ENC[AES256_GCM,data:vozs,iv:EBgzOU7oc0YhrPL3jZelOE0GmDySWtuh20nGeJSljmo=,tag:1a6Wh7is4fW3r4p48MlcqA==,type:str]
    digits: ENC[AES256_GCM,data:agSh,iv:8ZOb+i0MDAkqFU6P6tAaos0fcSgAXqzY3hhUhA/rGmU=,tag:iATvDfPEu9nDzdEYe4ipAA==,type:str]
    date: ENC[AES256_GCM,data:CCNNITLMnYzyRKg9UUymSD3PNzs=,iv:u8yhhBWf3A6y4/MFhmdE9VjcxAhMpcM0lLA42AV9Xrw=,tag:5KNdidL8HDOY+ubhKi20+Q==,type:time]
    empty: ""
    nothing: null
    lines: ENC[AES256_GCM,data:q8UPUTTjAmZCpHbOvJeY,iv:fXxmZuYrpfz7BOjMowUt43ryVVTr4vM/qQJCMF39CgE=,tag:1+5psP8KFAtQgw6bkz6A6g==,type:str]
    spaces: ENC[AES256_GCM,data:TkzJqM8=,iv:jHypnT53mZXpfdUx5jQEFKXqNZxyzhg7AzilS9FuGrY=,tag:FKviJRvLmyWjI2zHFbs50A==,type:str]
    unicode: ENC[AES256_GCM,data:JN1hncN/K8/L,iv:Es83NKXkHHORYRcPjVKv+XZxJcRNiIOsXhzuHc1sJqk=,tag:fvSe3Ckpzf7+8UXyjPAceA==,type:str]
    #ENC[AES256_GCM,data:bnpIc1bl809kFViF,iv:vUVKBLg4AaJvDh/UOrxC7LyQWSuBibbwpfPSxYXD9NE=,tag:A0iZu25/LqB4xWMhXBT98A==,type:comment]
list:
    - ENC[AES256_GCM,data:jMCi7L2joLlMy4diCGA=,iv:CRWqKiWsP/jLIm8s3aWQm02LOyQkNYFcosNfey+oHcM=,tag:3H6+UrwVZU/A+N3sEqOsbg==,type:comment]
    - ENC[AES256_GCM,data:alQZ,iv:+s++btDqwbQXMziyihUd9yDboCitp+TF0ehFnvVz/hc=,tag:nz1BEqxyZmBR5I7cOKzd2w==,type:str]
    - - ENC[AES256_GCM,data:jw==,iv:/gx3c2iJs+BQxBogFh1aHzUOmiCKuzmh/T1HUaxvWDs=,tag:GcXCneSzqZfI1PAjabSBLg==,type:int]
      - ENC[AES256_GCM,data:DtH7Cl4=,iv:nRlIxJ0unAp+YX2htjgH3MaGZ6/F7z6mwoMNryIWf/g=,tag:5Ll9BeYgLVGQ1V8mbNM5Vg==,type:bool]
    - key: ENC[AES256_GCM,data:p1ufR5U=,iv:E4CGlLVVECxSP3/7AyKKosiAqI2g6p0KMaI+igG2CRM=,tag:LUQU9b6aPgpSi5C8g+85Nw==,type:str]
none: []
open_unencrypted:
    float: 1.5
    bool: false
    int: 12
    date: 2020-01-02T00:00:00Z
    text: plain
    nothing: null
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSA0UmJXVERKUHRWVG1NMWtu
            YnFRc2hSY29NZWpOQS9EMUFDY1lQamlXRkcwClg0RFNNdUNuOVN1Tnpic0JML28r
            UFowdUxPV202MFhmcVBVVnFVVnBWN2sKLS0tIDlOQll6MGgyLzlES3BiZVZablI4
            Y0JhZWxUTTBPY0liSG1SNmZzTGUyTGcKiP674/q+xXJfFfB16AHi2gDkQop7bAFs
            85bq7VyUanMBDytpSViwThIK/GgIURsXQ3waRz9+99KoCfwp/FbhAA==
            -----END AGE ENCRYPTED FILE-----
          recipient: age16ey5h2zeud7msmahgdvs5rgnyadk8zwfuxtmvf4ayvsmwtzs8uzswrc370
    lastmodified: "2026-12-31T22:34:55Z"
    mac: ENC[AES256_GCM,data:aqMbdoUS2O8R4s9Js8URnT0GlSfoW1gk5tFT+GSSFGWoxtvZDBGftAfnzJgpMHaLExQkwjLIuqU07ko3tJvYQMJ6f0lyNKu1SeURRBfAXINGs+Fw+5FQT2yBcB84Q37zmTcnWfdgXjSUQpxn84aUOEY9PqAGS9l1Z5LP1wTfiek=,iv:9gW6iJaedViqnnvEcgkWY3HH20XP+r2dOC4O1nkWm9o=,tag:WwaVCaR4C+o+HiUp4h36gQ==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
---
second: ENC[AES256_GCM,data:WfSEngwUoDk=,iv:1CBOv04C8UgK54QH/x+ZrQnnpGQvhMf4gtcCdjzsrmg=,tag:U+IRlmrHQovYVYK0THimUw==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSA0UmJXVERKUHRWVG1NMWtu
            YnFRc2hSY29NZWpOQS9EMUFDY1lQamlXRkcwClg0RFNNdUNuOVN1Tnpic0JML28r
            UFowdUxPV202MFhmcVBVVnFVVnBWN2sKLS0tIDlOQll6MGgyLzlES3BiZVZablI4
            Y0JhZWxUTTBPY0liSG1SNmZzTGUyTGcKiP674/q+xXJfFfB16AHi2gDkQop7bAFs
            85bq7VyUanMBDytpSViwThIK/GgIURsXQ3waRz9+99KoCfwp/FbhAA==
            -----END AGE ENCRYPTED FILE-----
          recipient: age16ey5h2zeud7msmahgdvs5rgnyadk8zwfuxtmvf4ayvsmwtzs8uzswrc370
    lastmodified: "2026-12-31T22:34:55Z"
    mac: ENC[AES256_GCM,data:aqMbdoUS2O8R4s9Js8URnT0GlSfoW1gk5tFT+GSSFGWoxtvZDBGftAfnzJgpMHaLExQkwjLIuqU07ko3tJvYQMJ6f0lyNKu1SeURRBfAXINGs+Fw+5FQT2yBcB84Q37zmTcnWfdgXjSUQpxn84aUOEY9PqAGS9l1Z5LP1wTfiek=,iv:9gW6iJaedViqnnvEcgkWY3HH20XP+r2dOC4O1nkWm9o=,tag:WwaVCaR4C+o+HiUp4h36gQ==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
