# smith's search key and completions. In ~/.zshrc, after compinit: eval "$(smith init zsh)"

__smith_search() {
    emulate -L zsh
    local answer
    answer=$(command smith search -i --widget -- "$BUFFER" </dev/tty 2>/dev/tty)
    # The screen switches bracketed paste off as it closes.
    print -rn -- "${zle_bracketed_paste[1]-}" >/dev/tty
    if [[ $answer == *$'\n'* ]]; then
        LBUFFER=${answer#*$'\n'}
        RBUFFER=
    fi
    zle reset-prompt
    if [[ ${answer%%$'\n'*} == run ]]; then
        zle accept-line
    fi
}

zle -N smith-search __smith_search
bindkey -M emacs '@KEY@' smith-search
bindkey -M viins '@KEY@' smith-search

if (( $+functions[compdef] )); then
@COMPLETIONS@
fi
