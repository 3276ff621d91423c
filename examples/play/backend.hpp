// The backend's routes, over libcurl. crates/server/openapi.yaml describes them.

#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>

struct BackendError : std::runtime_error {
    BackendError(const std::string& what, long http_status) : runtime_error(what), status(http_status) {}

    // The ticket is bad or the seat is gone, so the player must ask to play again.
    bool ends_the_match() const { return status == 403 || status == 410; }

    long status;  // 0 if no answer came.
};

// Each call blocks, tries again for a while if the backend is busy or out of reach, and then throws a BackendError.
// Any thread may call, once curl_global_init has run.
class Backend {
public:
    // Gives a JWT that is valid now. It is asked before each request, since a match can outlast a login.
    using Login = std::function<std::string()>;

    Backend(std::string url, Login login);

    nlohmann::json locations() const { return call("GET", "/v1/locations"); }

    // Joins the queue. Repeating it is how a player waits.
    nlohmann::json play(const nlohmann::json& latencies) const {
        return call("POST", "/v1/play", {{"latencies", latencies}});
    }

    // Fresh connection details, and the ticket for the next time.
    nlohmann::json connection(const std::string& ticket) const {
        return call("GET", "/v1/connection", nullptr, ticket);
    }

    void leave() const { call("DELETE", "/v1/play"); }

private:
    nlohmann::json call(const char* method, const char* path, const nlohmann::json& body = nullptr,
                        const std::string& ticket = "") const;

    std::string url_;
    Login login_;
};
