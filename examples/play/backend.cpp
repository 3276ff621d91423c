#include "backend.hpp"

#include <curl/curl.h>

#include <chrono>
#include <memory>
#include <random>
#include <thread>
#include <vector>

namespace {

constexpr int attempts = 5;
constexpr size_t longest_answer = 1 << 20;

struct Answer {
    long status = 0;
    curl_off_t retry_after_s = 0;
    std::string text;  // The body, or why there is none.
};

size_t append(char* data, size_t, size_t size, void* user) {
    auto& text = *static_cast<std::string*>(user);
    return text.append(data, size).size() <= longest_answer ? size : 0;
}

Answer request(const char* method, const std::string& url, const std::vector<std::string>& headers,
               const std::string& body) {
    const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
    curl_slist* list = nullptr;
    for (const std::string& header : headers) list = curl_slist_append(list, header.c_str());

    Answer answer;
    curl_easy_setopt(curl.get(), CURLOPT_URL, url.c_str());
    curl_easy_setopt(curl.get(), CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(curl.get(), CURLOPT_HTTPHEADER, list);
    if (!body.empty()) curl_easy_setopt(curl.get(), CURLOPT_POSTFIELDS, body.c_str());
    curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, append);
    curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &answer.text);
    curl_easy_setopt(curl.get(), CURLOPT_TIMEOUT, 15L);
    curl_easy_setopt(curl.get(), CURLOPT_NOSIGNAL, 1L);
    const CURLcode result = curl_easy_perform(curl.get());
    curl_slist_free_all(list);
    if (result != CURLE_OK) return {0, 0, curl_easy_strerror(result)};

    curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &answer.status);
    curl_easy_getinfo(curl.get(), CURLINFO_RETRY_AFTER, &answer.retry_after_s);
    return answer;
}

// The random part keeps players who were turned away together from coming back together.
void wait_to_retry(const Answer& answer, int attempt) {
    const std::chrono::milliseconds least(answer.retry_after_s > 0 ? answer.retry_after_s * 1000 : 250 << attempt);
    std::this_thread::sleep_for(least + least * (std::random_device()() % 50) / 100);
}

}  // namespace

Backend::Backend(std::string url, Login login) : url_(std::move(url)), login_(std::move(login)) {
    url_.erase(url_.find_last_not_of('/') + 1);
}

nlohmann::json Backend::call(const char* method, const char* path, const nlohmann::json& body,
                             const std::string& ticket) const {
    std::vector<std::string> headers = {"Authorization: Bearer " + login_(), "Content-Type: application/json"};
    if (!ticket.empty()) headers.push_back("Relaykit-Ticket: " + ticket);

    for (int attempt = 1;; ++attempt) {
        const Answer answer = request(method, url_ + path, headers, body.is_null() ? "" : body.dump());
        if (answer.status == 204) return nullptr;
        const auto json = nlohmann::json::parse(answer.text, nullptr, /*allow_exceptions=*/false);
        if (answer.status == 200 && json.is_object()) return json;

        const bool may_pass = answer.status == 0 || answer.status == 429 || answer.status >= 500;
        if (!may_pass || attempt == attempts) {
            std::string cause = answer.status == 0 ? answer.text : "HTTP " + std::to_string(answer.status);
            if (json.contains("message")) cause += ": " + json.value("message", "");
            throw BackendError(url_ + path + ": " + cause, answer.status);
        }
        wait_to_retry(answer, attempt);
    }
}
