package generated;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import org.junit.jupiter.api.Test;
import org.openapitools.client.ApiClient;
import org.openapitools.client.api.AgentsApi;
import org.openapitools.client.api.ApprovalsApi;
import org.openapitools.client.api.RunsApi;
import org.openapitools.client.api.RunsApi.GetRunQueryParams;
import org.openapitools.client.api.SessionsApi;
import org.openapitools.client.api.SessionsApi.DeleteSessionQueryParams;
import org.openapitools.client.api.SessionsApi.ListMessagesQueryParams;
import org.openapitools.client.model.Approval;
import org.openapitools.client.model.DecisionRequest;
import org.openapitools.client.model.QueryRequest;
import org.openapitools.client.model.Run;

/** Run by test/integration/java-generated.spec.ts, whose agent asks for approval and then says "已退款". */
class GeneratedClientTest {
  @Test
  void asksApprovesReadsAndDeletes() {
    ApiClient client = new ApiClient("bearer").setBasePath(System.getenv("GATEWAY_URL"));
    client.setBearerToken(System.getenv("GATEWAY_API_KEY"));
    AgentsApi agents = client.buildClient(AgentsApi.class);
    SessionsApi sessions = client.buildClient(SessionsApi.class);
    // The generator sends each map that is not set as {}, which must mean the same as leaving it out.
    QueryRequest query = new QueryRequest().content("Refund it.").sessionId("s1");

    Run waiting = agents.query(query, "alice", "key-1").getData();
    Approval approval = waiting.getPending().get(0);
    assertEquals("waiting", waiting.getStatus());
    assertEquals(9007199254740993L, approval.getArguments().get("order_id"));
    assertEquals(waiting.getRunId(), agents.query(query, "alice", "key-1").getData().getRunId());

    DecisionRequest approve = new DecisionRequest().decision("approve");
    Run done = client.buildClient(ApprovalsApi.class).decide(approval.getId(), approve, "manager", (String) null).getData();
    assertEquals("已退款", done.getContent());
    assertNotNull(done.getFinishedAt());

    RunsApi runs = client.buildClient(RunsApi.class);
    assertEquals("completed", runs.getRun(done.getRunId(), "alice", new GetRunQueryParams()).getData().getStatus());
    assertEquals(4, sessions.listMessages("s1", "alice", new ListMessagesQueryParams()).getData().getItems().size());
    assertTrue(agents.listAgents(null).getData().getItems().get(0).getDefault());
    assertTrue(sessions.deleteSession("s1", "alice", new DeleteSessionQueryParams()).getData().getDeleted());
  }
}
