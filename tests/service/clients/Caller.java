import java.util.List;
import org.openapitools.client.ApiClient;
import org.openapitools.client.api.AuditApi;

public class Caller {
    public static void main(String[] given) throws Exception {
        ApiClient client = new ApiClient();
        client.updateBaseUri(given[0]);
        client.setRequestInterceptor(sent -> sent.header("Authorization", "Bearer " + given[1]));
        var decision = new AuditApi(client).getDecision(given[2]);
        System.out.println(List.of(decision.getAction().getIndex(), decision.getState()));
    }
}
