a: open
#ENC[AES256_GCM,data:D5Ye4pfoaHlA,iv:us10CNf7Ce9aP6d9lJzwD97eeKQSG5EXImlL0ULlNQE=,tag:2rk3bJCLD324qbsjYzPwRw==,type:comment]
b: ENC[AES256_GCM,data:pwYwZ3zAteeZHDKDmvfOvHg=,iv:IqWDkkSL6qxTtqWL2Hj3OH6RoxsShg5N/k2zEdlynNU=,tag:fOzU81N9xe3Fj915hzAFlA==,type:str]
c_secret: ENC[AES256_GCM,data:Ox1bHFGK+GZ9,iv:eBI6I3eTh4O3Lf6Z5QTumpsSMEp8YZ3MyTxS6fqo7hg=,tag:opPVQpIqgrtRULUA9aEqDQ==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSByVEc2RzNEUUNhZjJWbk5z
            cUM0QW9ud2I1NGVuZE1USytrMGZOYjVrb3lzCkxkRWxaWm1HSkxzUDRjWFlOaUUw
            WWN6SUI0V0x0RitFTUVKSUd0M1Q5eXMKLS0tIFJoQ250bW5mNW9kV20wWUg1amFs
            NDEydnZEZjlrOEt2ZEovUWY5bFZtZk0KdTJDy23knryzsXBSSA/UHqlgnz+YlDN2
            MQq3qXd9vkUnLrDbCUORvqfWpoiqsMxHXz0YQrakA3rq5LJ3T+9nFw==
            -----END AGE ENCRYPTED FILE-----
          recipient: age16ey5h2zeud7msmahgdvs5rgnyadk8zwfuxtmvf4ayvsmwtzs8uzswrc370
    lastmodified: "2026-12-31T22:34:57Z"
    mac: ENC[AES256_GCM,data:LguR9mmTd9qktzIMOrNkEpUhTU7uKS9ArOKsaNrydrXQBJOSh6rpAANfjdMnGlcnLCBEuT8dJC/3+YsCWhaYhE3c/6e7YvJoyEyosZW4eeAmBl+4x0RnbSLC+pV/feden6q3z24qZUQ7MsUCHeduTY+033QeS166qBaIZhsZRew=,iv:SCSiOmGVLAWw1Q+mObHc9cXJjN7EZq32mYyJ+Ty5AtA=,tag:WLZ+8qDnaxzrO6tEPnWKhA==,type:str]
    unencrypted_regex: ^a
    version: 3.13.1
