# shellcheck shell=bash

# require_passwords VARIABLE...: ends the program unless each holds a password that can be used.
require_passwords() {
    local variable
    for variable; do
        if [[ ${!variable:-} != *[![:space:]]* ]]; then
            echo "error: $variable is not set, and has no default; set it in .env" >&2
            exit 1
        elif [[ ${!variable} == *[$'\r\n']* ]]; then
            echo "error: $variable has a line break in it; keep it to one line" >&2
            exit 1
        fi
    done
}
