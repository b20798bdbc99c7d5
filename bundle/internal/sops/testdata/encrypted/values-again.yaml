password: ENC[AES256_GCM,data:xKf8tQ0UZ5OmfybuUOgdTw==,iv:b3rsChYatmWKFCWyIjBfcE84om0LOAccgn6HXLTJT3E=,tag:tH0Q4Ua3L5I8+AWIPC9Umg==,type:str]
odd: ENC[AES256_GCM,data:++2XhH54Q1P/trto,iv:A9gHyD44MciRBOCLC1cCqPeEgOndau09JZxGdcWwzyg=,tag:uGuyru5zBkBnJfnzBTWnGw==,type:str]
label: ENC[AES256_GCM,data:YviHTsD5DvegZzxO8/dIidP8rY8EumKDOvxYjFvj,iv:i7Rb1c0KwLC9X/vnHPXvpKZj3uvA5jx5Rllxo7y9zHw=,tag:dxQ2iXD1dkY+pue0b4PgxQ==,type:str]
pin: ENC[AES256_GCM,data:8zdOreLPZVOKKw==,iv:YRQOfaYj5IUqKUeCj/0LKvoyeiFyIZGsg64x6F9bdnU=,tag:+YKFscXsndYLYf7Z1moR8w==,type:int]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSB1Sm9tNXVBaTBURHdqeXRY
            cnJZOGdleE5iVThxVllQTXlMTnF0RWJ4cG1FCkc1Tk9wV0p3U3U1MTdyU29SazM0
            UlppQjlEbS9Fd1NVaXpDZUt0QjhteVkKLS0tIHFib0NnOU50Vzc4cUJ1RCs2N21q
            WmlOTWhhUkFrQUpuQ21zVDFlREVBZW8KyyAoKJIybxmiN4Z16kotnO3TZ5m5sAX7
            rSNgBfSiTyfOy4T5obDePZUyPxzyjmf7ElXEmVPelPaVBxPN39DPvQ==
            -----END AGE ENCRYPTED FILE-----
          recipient: age16ey5h2zeud7msmahgdvs5rgnyadk8zwfuxtmvf4ayvsmwtzs8uzswrc370
    lastmodified: "2026-12-31T22:34:56Z"
    mac: ENC[AES256_GCM,data:02UYNEZB10GCpJgqS5X15Rp2AgZclQUispan5TvunNDXnZ6vT8d5rfXGZ4JrZqK8O9FXg8RoLchX3m3nwTPlArJQDn6y4WDiaoIVoW57KRo4rmRZi47y0nMRocpbo+uyxPoqO8/8zwoWHf7Ex/+0pKUbCF1sL02hlTnUeN6IQpA=,iv:QlTigmWycrX8zGfxI07ppoLAK5m3PplZcB0c08WTHHY=,tag:xjHDJHAR7IsarPkEcAYdoQ==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
