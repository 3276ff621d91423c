# shellcheck shell=bash disable=SC2154
# The release's C and C++ tests and examples build against today's headers without a warning, and run with today's
# library. So do its C tests when built against its own header, as shipped games were.

need clang-19 libenet-dev
"$root/c-tests/abi/describe" "$root/include/relaykit.h" |
    awk -f "$root/c-tests/abi/compare.awk" "$release/c-tests/abi/baseline.tsv" - ||
    give_up "relaykit.h no longer fits the release's"

install_relaykit
cp -R "$release/c-tests" .
# How many sockets a forwarder opens is no promise.
sed -i '/open_descriptors(), descriptors + 2)/d' c-tests/forwarder.c
# These two take the bytes after a struct for unknown fields, and a later release may know them.
sed -i -E 's/RUN\((.*unknown_fields?)\)/(void)\1/' c-tests/structs.c

cat >Makefile <<EOT
new = $scratch/prefix/include
libraries = $(dirname "$(find "$scratch/prefix" -name librelaykit.so)")
flags = -Wall -Wextra -Werror -pedantic -pthread -Ic-tests -DSAMPLES_DIR='"$release/tests/details"' -DTEST_NAME='"\$@"'
link = -L\$(libraries) -Wl,-rpath,\$(libraries) -lrelaykit -ldl
c = cc -std=c99 -D_POSIX_C_SOURCE=200809L \$(flags)
cpp = c++ -std=c++17 -Wshadow -Wundef -Wconversion -Wnon-virtual-dtor \$(flags) -I\$(new)
run = timeout 120 ./\$@ >\$@.out 2>&1 || { tail \$@.out; exit 1; }

tests = \$(basename \$(notdir \$(wildcard c-tests/*.c)))
all: \$(tests:%=source_%) \$(tests:%=binary_%) \$(patsubst c-tests/cpp/%.cpp,cpp_%,\$(wildcard c-tests/cpp/*.cpp)) enet client
source_%: c-tests/%.c ; \$(c) -I\$(new) \$< \$(link) -o \$@ && { \$(run); }
binary_%: c-tests/%.c ; \$(c) -I$release/include \$< \$(link) -o \$@ && { \$(run); }
cpp_%: c-tests/cpp/%.cpp ; \$(cpp) \$< \$(link) -o \$@ && { \$(run); }
enet_client: $release/bindings/enet/client.cpp ; \$(cpp) \$< \$(link) -lenet -o \$@
enet: c-tests/enet/adapter.cpp enet_client ; \$(cpp) -DEXAMPLE='"./enet_client"' \$< \$(link) -lenet -o \$@ && { \$(run); }
client: $(echo "$release"/examples/client/*.cpp) ; c++ -std=c++17 \$(flags) -I\$(new) \$^ \$(link) -o \$@
EOT
make --silent --jobs "$(nproc)" || give_up "a released C or C++ program no longer builds or runs"
echo "$(find . -name '*.out' | wc -l) released C and C++ programs build and run"
