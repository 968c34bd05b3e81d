# smith's search key and completions. In ~/.config/fish/config.fish: smith init fish | source

function __smith_search
    set -l line (commandline -b | string collect)
    set -l answer (command smith search -i --widget -- "$line" </dev/tty 2>/dev/tty)
    # The screen switches bracketed paste off as it closes.
    printf '\e[?2004h' >/dev/tty
    if set -q answer[2]
        commandline -r -- (string join -- \n $answer[2..] | string collect)
    end
    commandline -f repaint
    if test "$answer[1]" = run
        commandline -f execute
    end
end

bind @KEY@ __smith_search
bind -M insert @KEY@ __smith_search

@COMPLETIONS@
