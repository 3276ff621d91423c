// The backend's routes, over libcurl. crates/server/openapi.yaml describes them.

#pragma once

#include <nlohmann/json.hpp>
#include <string>

// Each call blocks, tries again for a while if the backend is busy or out of reach, and then throws.
// Any thread may call, once curl_global_init has run.
class Backend {
public:
    Backend(std::string url, std::string login_token);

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
    std::string login_token_;
};
