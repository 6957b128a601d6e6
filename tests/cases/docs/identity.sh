# shellcheck shell=bash
make_shop
export SIGNING_SECRET='a secret of at least thirty-two bytes'
