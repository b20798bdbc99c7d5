object e3a9d765a9ad1b9d9fb6569bc70b253f84c36c30
type commit
tag v1
tagger Test <test@example.com> 1798756469 +0000

Release
-----BEGIN PGP SIGNATURE-----

iIoEABYIADIWIQSx0rh8MRW1z6Jn4RU6ybIEm+Y1TgUCZbrfABQcZWQyNTUxOUBl
eGFtcGxlLmNvbQAKCRA6ybIEm+Y1TiZuAP9JcYYX8LMDeAqjiqcL/n3t9vUa2HEt
mH4YpLUWVU0CwAD/bQax3pf7R/VyT1XUgLimAvyb3oiTEKQ/FP/pb7hUcgg=
=zPGt
-----END PGP SIGNATURE-----
