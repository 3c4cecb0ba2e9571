# A bar for each line of $data, which has a test's name and Dunlin's speed relative to the best peer.
set terminal svg size 960,440 font "sans-serif,12" background "white" noenhanced
set datafile separator tab
set title "Dunlin's speed relative to the best of Open MPI, MPICH, MVAPICH and Intel MPI"
unset key
set border 3
set logscale y 2
set ytics nomirror format "%g×"
set xtics nomirror scale 0 rotate by 60 right font ",10"
set xrange [-1:|$data|]
set lmargin 12
set bmargin 8.5
set grid ytics linetype 1 linecolor "#e4e4e4"
set style fill solid noborder
set arrow from graph 0, first 1 to graph 1, first 1 nohead front
plot $data using 0:2:($0 - 0.38):($0 + 0.38):(1):2:($2 < 0.995 ? 0xd55e00 : 0x1f5fa8):xtic(1) \
    with boxxyerror linecolor rgb variable
