# smith's search key and completions. In ~/.bashrc: eval "$(smith init bash)"

# A function cannot accept the line. So the key is a macro of two other keys: the first calls this
# function, which sets what the second does.
__smith_search() {
    local answer next=redraw-current-line keymap
    answer=$(command smith search -i --widget -- "$READLINE_LINE" </dev/tty 2>/dev/tty)
    if [[ $answer == *$'\n'* ]]; then
        READLINE_LINE=${answer#*$'\n'}
        READLINE_POINT=${#READLINE_LINE}
        [[ ${answer%%$'\n'*} == run ]] && next=accept-line
    fi
    for keymap in emacs vi-insert; do
        bind -m $keymap "\"\\C-x\\C-_s2\": $next"
    done
}

if [[ $- == *i* ]] && ((BASH_VERSINFO[0] < 4)); then
    echo "smith: the search key needs bash 4 or later, and this is $BASH_VERSION" >&2
elif [[ $- == *i* ]]; then
    for __smith_keymap in emacs vi-insert; do
        bind -m $__smith_keymap -x '"\C-x\C-_s1": __smith_search'
        bind -m $__smith_keymap '"@KEY@": "\C-x\C-_s1\C-x\C-_s2"'
    done
    unset __smith_keymap
fi

if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 404)); then
@COMPLETIONS@
fi
