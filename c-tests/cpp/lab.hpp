// Runs `relaykit-cli lab` as a child process, and takes its commands.
#pragma once

#include <cerrno>

#include "support.hpp"

class Lab {
public:
    /// Skips the test if there is no lab to run.
    explicit Lab(const std::string& options) {
        const char* cli = getenv("RELAYKIT_CLI");
        if (!cli || !*cli) {
            puts("skipped: configure with -DRELAYKIT_CLI=<path of relaykit-cli>");
            exit(77);
        }
        remove(kDetails);
        // On Windows the shell can't open a log that the last lab still holds.
        CHECK(eventually([] { return remove(TEST_NAME ".log") == 0 || errno == ENOENT; }));
        // The duration ends a lab that a failed test leaves behind.
        const std::string line = '"' + std::string(cli) + "\" lab " + options + " --duration 100s --details " +
                                 kDetails + " >" TEST_NAME ".log 2>&1";
#ifdef _WIN32
        commands_ = _popen(('"' + line + '"').c_str(), "w");
#else
        commands_ = popen(line.c_str(), "w");
#endif
        CHECK(commands_ && eventually([&] { return !details().empty(); }));
    }

    Lab(const Lab&) = delete;

    ~Lab() {
        command("quit");
#ifdef _WIN32
        CHECK_EQ(_pclose(commands_), 0);
#else
        CHECK_EQ(pclose(commands_), 0);
#endif
    }

    /// Returns once the command has taken effect.
    void run(const std::string& text) {
        command(text);
        CHECK(eventually([&] { return read_file(TEST_NAME ".log").find('"' + text + '"') != std::string::npos; }));
    }

    std::string details() const { return read_file(kDetails); }

private:
    static constexpr const char* kDetails = TEST_NAME ".json";

    void command(const std::string& text) {
        CHECK(fprintf(commands_, "%s\n", text.c_str()) > 0 && fflush(commands_) == 0);
    }

    FILE* commands_;
};
