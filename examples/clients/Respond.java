// Ask a character for a reply, from Java 17 or later, with Gson for the JSON.
//
//   java -cp gson.jar Respond.java http://localhost:8000 Hilda "What does a lamp cost?"

import com.google.gson.Gson;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

public class Respond {
    static final HttpClient CLIENT = HttpClient.newHttpClient();
    static final Gson GSON = new Gson();

    static class Reply {
        String response, source, cue, error;
        Double match;
    }

    /** Returns at once, so a game's frame does not wait for the reply. */
    static CompletableFuture<Reply> respond(String server, Map<String, ?> fields) {
        var request = HttpRequest.newBuilder(URI.create(server + "/respond"))
                .header("Content-Type", "application/json")
                .timeout(Duration.ofSeconds(15))
                .POST(HttpRequest.BodyPublishers.ofString(GSON.toJson(fields)))
                .build();
        return CLIENT.sendAsync(request, HttpResponse.BodyHandlers.ofString()).thenApply(response -> {
            var reply = GSON.fromJson(response.body(), Reply.class);
            if (response.statusCode() != 200) throw new IllegalStateException(reply.error);
            return reply;
        });
    }

    public static void main(String[] args) {
        var reply = respond(args[0], Map.of("speaker", args[1], "post", args[2])).join();
        System.out.println(reply.source + ": " + reply.response);
    }
}
